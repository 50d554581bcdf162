"""Which cluster to ask, and as whom, by kubectl's rules.

The Kubernetes client for Python has other rules: it takes the last file's context, goes on as an anonymous user when a
credential plugin fails, and ignores `as`.
"""
