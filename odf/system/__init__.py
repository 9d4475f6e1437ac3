"""What differs between operating systems: child processes and network shares."""
