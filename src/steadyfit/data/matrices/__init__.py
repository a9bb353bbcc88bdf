"""A formula's terms on the rows of a table: the model matrix and the index."""
