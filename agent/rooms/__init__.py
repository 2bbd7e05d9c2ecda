"""Team chats: the posts that the agent overhears, and the answers that wait to be delivered to them."""
