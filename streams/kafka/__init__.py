"""Topics, connection settings, the stored formats, and the client that publishes and follows."""

import logging

# aiokafka logs each failed attempt. A command reports the failure itself, in one line.
logging.getLogger("aiokafka").addHandler(logging.NullHandler())
