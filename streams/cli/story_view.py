"""A gang's or a pod's story, for people."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from streams.audit.chapters import Chapter
from streams.audit.standing import Standing, show_quantity
from streams.audit.story import Story
from streams.cli.display import add_row, short_time, show, table, text

_STYLES = {
    "admitted": "green",
    "relieved": "green",
    "waiting": "yellow",
    "squeezed": "yellow",
    "evicted": "red",
    "leaving": "red",
    "rejected": "red",
    "refused": "red",
}


def show_story(story: Story) -> None:
    heading = text(f"{story.kind.capitalize()} {story.name}: ", "bold")
    heading.append(story.state, _STYLES.get(story.state, ""))
    heading.append_text(
        text(f"  (cluster {story.cluster}, {short_time(story.time)} UTC)", "not bold dim")
    )
    chapters = table("Time", ">seq", "", "")
    for column in chapters.columns[:3]:
        column.no_wrap = True
    for number, chapter in enumerate(story.chapters):
        same_day = number and story.chapters[number - 1].time[:10] == chapter.time[:10]
        time = short_time(chapter.time)[11 if same_day else 0 :].rjust(19)
        what = text(chapter.what, _STYLES.get(chapter.what, ""))
        add_row(chapters, text(time, "dim"), text(chapter.seq or "", "dim"), what, _prose(chapter))
    standing = story.standing
    show(
        heading,
        chapters,
        _standing(standing) if standing else None,
        _holders(standing) if standing and standing.holders else None,
        text(f"Also of this name: {', '.join(story.namesakes)}", "dim")
        if story.namesakes
        else None,
    )


def _prose(chapter: Chapter) -> Text:
    prose = Text()
    if chapter.reason:
        prose.append(f"{chapter.reason}. ", "bold")
    if chapter.cause:
        prose.append_text(text(f"Because {chapter.cause}. "))
    prose.append_text(text(chapter.text))
    return prose.append("\n").append_text(text(chapter.others)) if chapter.others else prose


def _standing(standing: Standing) -> Group:
    facts = Table.grid(padding=(0, 2))
    add_row(facts, "Reason", f"{standing.reason}. {standing.message}")
    if standing.place:
        more = ", …" * (standing.place - 1 > len(standing.ahead))
        ahead = f", behind {', '.join(standing.ahead)}{more}" if standing.ahead else ""
        add_row(facts, "Place", f"{standing.place:,} of {standing.line_length:,}{ahead}")
    if resource := standing.resource:
        flavor = f" in flavor {standing.flavor}" if standing.flavor else ""
        numbers = (standing.requested, standing.available, standing.shortfall)
        requested, available, short = (show_quantity(resource, n or 0) for n in numbers)
        add_row(facts, "Limit", f"{standing.limit}, for {resource}{flavor}")
        add_row(
            facts,
            "Short by",
            f"{short} {resource}: it needs {requested}, and {available} is available",
        )
    facts.columns[0].no_wrap = True
    return Group(text("Where it stands", "bold"), facts)


def _holders(standing: Standing) -> Table:
    resource = standing.resource or ""
    rows = table("Held by", "in", f">{resource}", ">priority", "since", "")
    for each in standing.holders:
        amount = show_quantity(resource, each.amount or 0)
        where, note = (
            (standing.flavor and each.queue) or each.pool or "",
            "leaving" * each.is_leaving,
        )
        add_row(rows, each.gang, where, amount, each.priority, short_time(each.since), note)
    if more := standing.holder_count - len(standing.holders):
        add_row(rows, text(f"and {more:,} more", "dim"))
    return rows
