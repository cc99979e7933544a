PRESETS = {
    "python": {"image": "python:3", "needs": {"tags": ["linux"], "cores": 1}},
    "xcode": {"image": "xcode:15", "needs": {"tags": ["macos"], "cores": 4}},
}
