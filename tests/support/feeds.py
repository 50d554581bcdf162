"""A source for a cluster exporter that runs in the test's own process."""


class Changes:
    """A feed that hands on what the test gives it."""

    healths = ()
    tried = fresh = True

    def __init__(self, changes=()):
        self.waiting = list(changes)

    def statuses(self):
        return []

    def optional_kinds(self):
        return {}

    def changes(self):
        waiting, self.waiting = self.waiting, []
        return waiting
