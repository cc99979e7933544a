"""One codec for each protocol. Each writes and reads both requests and replies."""

from tidegauge.controllers.models.codecs import chat, messages, responses
from tidegauge.controllers.models.codecs.contract import Codec
from tidegauge.controllers.models.contract import Api

CODECS: dict[Api, Codec] = {"chat": chat, "responses": responses, "messages": messages}
