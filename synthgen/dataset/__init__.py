"""The shard format: writer, manifest, reader and verification."""
