"""Real history, run again in a closed loop under another policy."""
