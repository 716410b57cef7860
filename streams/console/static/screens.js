// Each screen is an async function from the route to its elements.

import { feedScreen } from "./views/feed.js";
import { nodesScreen } from "./views/nodes.js";
import { overviewScreen } from "./views/overview.js";
import { searchScreen } from "./views/search.js";
import { storyScreen } from "./views/story.js";
import { POOLS, QUEUES, treeScreen } from "./views/trees.js";
import { waitingScreen } from "./views/waiting.js";

export const SCREENS = new Map([
  ["overview", overviewScreen],
  ["queues", treeScreen(QUEUES)],
  ["pools", treeScreen(POOLS)],
  ["waiting", waitingScreen],
  ["nodes", nodesScreen],
  ["feed", feedScreen],
  ["search", searchScreen],
  ["story", storyScreen],
]);

export const TABS = [...SCREENS.keys()].slice(0, 6);
