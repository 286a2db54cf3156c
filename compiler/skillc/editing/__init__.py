"""What an editor asks about a skill, in source spans: references, renames, completions, fixes."""
