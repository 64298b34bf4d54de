"""Reading records from files as people save them."""
