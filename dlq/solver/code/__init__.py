"""A float graph as stand-alone C and Fortran. Each kernel is written once, for both."""
