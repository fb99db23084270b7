"""What every other folder shares: settings, the workspace, months, table layouts and errors."""
