"""From the user's files to accepted deliveries."""
