"""The history: a SQLite file of events, the counts made from them, and what each sink is still owed."""
