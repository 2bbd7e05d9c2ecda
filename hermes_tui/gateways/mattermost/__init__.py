"""The Mattermost bot: `intake` hears each post once, `routing` judges it, a `chat` answers through its `poster`."""
