"""`edge top`: reads the live state and the store, and draws them."""
