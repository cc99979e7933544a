"""What it takes to stand in for a server of each protocol, beyond its codec."""

from tidegauge.controllers.models.codecs.serving import chat, messages, responses
from tidegauge.controllers.models.codecs.serving.contract import Serving
from tidegauge.controllers.models.contract import Api

SERVING: dict[Api, Serving] = {"chat": chat, "responses": responses, "messages": messages}
