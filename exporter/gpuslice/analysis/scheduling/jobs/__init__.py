"""Work that waits as a whole: in a queue, behind a quota, suspended, or as a gang."""
