"""Objects from dumps and manifests."""
