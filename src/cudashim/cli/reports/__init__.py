"""Drawing diagnoses for people. Users' text goes in as `Text`, so it is never read as markup."""
