instruction: Clients who stay well within their quota are getting 429 responses from the gateway. Support
  says that it is worst for those who poll at a steady pace. Please make the gateway enforce the quotas
  as documented.
kind: misleading
