"""The pass that gives a link the libraries of the toolkit whose headers it was built with."""
