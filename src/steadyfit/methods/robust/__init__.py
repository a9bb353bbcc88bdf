"""The default estimator: the classical fit, without the rows that are detached from all the others."""
