# A fixed `window`.
defaults: [window, _self_]

window: 5
