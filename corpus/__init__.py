"""The chats that we wrote, and the training of the support model on them. This is not in the wheel."""
