import unittest

from applicants import Applicant
from enrolment import enrol


class EnrolmentTest(unittest.TestCase):
    def test_members_come_first(self):
        self.assertEqual(enrol([Applicant("Di"), Applicant("Ed", True)], 1), (["Ed"], ["Di"]))

    def test_earlier_members_get_the_places(self):
        applicants = [Applicant(name, True) for name in ["Cy", "Ben", "Ada"]]
        self.assertEqual(enrol(applicants, 2), (["Cy", "Ben"], ["Ada"]))

    def test_waiting_list_keeps_its_order(self):
        self.assertEqual(enrol([Applicant("Ed"), Applicant("Di")], 0), ([], ["Ed", "Di"]))
