"""A package, so that its folders, which mirror pycit's, shadow nothing and may repeat a file's name."""
