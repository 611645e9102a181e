"""Every limit on requests. docs/api.md states them; a test keeps the two equal."""

BODY_BYTES = 2 * 1024 * 1024  # as sent, and again after decompression
CHAT_BODY_BYTES = 32 * 1024 * 1024  # long contexts and images
FILTER_BODY_BYTES = 8 * 1024 * 1024
BODY_SECONDS = 30
NESTING = 64
QUESTIONS = 2000
REQUEST_TOKENS = 512 * 1024  # all of a request's rows together
INSTANT_ROWS = 16_384  # each holds 6 KB of features until the request is answered
QUEUED_TOKENS = 2 * REQUEST_TOKENS
OPEN_REQUESTS = 256
OPEN_FILES = 4096  # macOS gives 256, and a chat alone holds two sockets
