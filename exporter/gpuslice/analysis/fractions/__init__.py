"""Parts of cards under HAMi, Volcano and KAI."""
