"""Skill flows: declaring the skills that a Teddy or PAUL project depends on, and checking plans."""
