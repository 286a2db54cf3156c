"""What every other package uses: command declarations, JSON output, files and the terminal."""
