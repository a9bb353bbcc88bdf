"""The default fit against its statistical targets."""
