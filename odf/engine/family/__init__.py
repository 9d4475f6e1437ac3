"""The life of a transaction and its children: effects and doubts, errors, stopping, undoing and starting over."""
