# Programs that measure wick.
