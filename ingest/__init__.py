"""Users' files to plain tables, and the simulator."""
