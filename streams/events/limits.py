"""Every limit on input, each well above real use."""

MAX_RECORD_BYTES = 1 << 20
MAX_DOCUMENT_BYTES = 256 << 20  # a JSON array or a `kubectl get` list, which is read whole
MAX_YAML_DEPTH = 100
MAX_YAML_ALIASED_VALUES = 100_000  # in one document, once its aliases are expanded

MAX_NAME_LENGTH = 512
MAX_NUMBER_LENGTH = 100  # characters in a quantity, a duration or a time
MAX_RESOURCES = 256  # names in one set of amounts
MAX_TASK_ENTRIES = 1_000  # in one gang's `tasks`
MAX_TASK_COUNT = 2**31 - 1
MAX_CLUSTERS = 10_000  # on one partition
MAX_TREE_DEPTH = 64  # of pools, and of cohorts

MAX_AMOUNT = 2**63 - 1
MAX_DURATION_MS = 2**63 // 10**6  # Go's longest duration, about 292 years
MAX_TIME_MS = 10**14  # the year 5138; as Unix seconds, any time in milliseconds since 1973

REMEMBERED = 100_000  # per cluster, of each: event ids, ended gangs and deleted pods
