version: 1
overrides: &a [*a]
