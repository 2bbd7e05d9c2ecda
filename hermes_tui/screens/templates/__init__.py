"""The templates browser and its dialogs."""
