from shop import POLICY, Shop, change

from tidegauge import CustomMetric, SimulatedUser, read_tasks


class Support:
    rules, goal = POLICY, "Settle the customer's request as the policy says."

    def __init__(self, case, shop, customer):
        self.opening, self.expected = case["opening"], change(case["expected"])
        self.shop, self.customer = shop, customer
        self.tools = [shop.find_order, shop.cancel_order, shop.refund]
        self.respond, self.close = customer.respond, shop.database.close

    def reset(self, seed):
        return self.customer.open(self.opening)

    def solved(self):
        return "; ".join(self.shop.changes) == self.expected

    def metrics(self):
        wrong = [each for each in self.shop.changes if each != self.expected]
        return {"wrong_refunds": sum(each.startswith("refund") for each in wrong)}


class SupportCases:
    metrics = (CustomMetric("wrong_refunds", better="lower"),)

    def __init__(self, cases, orders):
        self.cases, self.orders = cases, orders

    def tasks(self):
        return read_tasks(self.cases, columns=["opening", "instructions", "expected"])

    def environment(self, task, user):
        return Support(task.data, Shop(self.orders), SimulatedUser(user, task.data["instructions"]))
