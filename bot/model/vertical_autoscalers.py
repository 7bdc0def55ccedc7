"""VerticalPodAutoscalers, whose webhook sets a new pod's requests."""

from bot.model.meta import Object


class VerticalAutoscaler(Object):
    pass
