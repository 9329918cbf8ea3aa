"""All of `dlq generate`: float C and Fortran, from the graph to its checks."""
