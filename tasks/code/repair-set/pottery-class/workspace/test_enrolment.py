import random
import unittest

from applicants import Applicant
from enrolment import enrol


class EnrolmentTest(unittest.TestCase):
    def test_members_come_first(self):
        self.assertEqual(enrol([Applicant("Di"), Applicant("Ed", True)], 1), (["Ed"], ["Di"]))

    def test_full_class(self):
        applicants = [Applicant(name, True) for name in ["Ada", "Ben", "Cy", "Di", "Ed"]]
        random.shuffle(applicants)
        enrolled, waiting = enrol(applicants, 3)
        self.assertEqual(len(waiting), 2)
        self.assertIn("Ada", enrolled)
