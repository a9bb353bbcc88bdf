"""Model error and selection beside the peers."""
