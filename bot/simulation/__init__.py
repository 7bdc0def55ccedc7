"""What would happen to many pods at once.

`scheduling` answers for one pod. These modules make pods as controllers and admission would, place them one after
another, and follow a rollout to its end. Fixes and `fit` are judged here.
"""
