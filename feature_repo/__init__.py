"""Panel to features, and the Feast stores that hold them. Importing this does not import Feast."""
