"""The coefficients of two logistic models. `python -m benchmarks.matching_calibration` writes them.

ANSWERABILITY estimates, from the best candidate's features, whether the library covers the task.
RELEVANCE estimates whether a candidate is a right skill for the task.
"""

ANSWERABILITY = {
    "intercept": 10.091,
    "log_score": 4.771,
    "margin": 0.992,
    "second_margin": -1.114,
    "shared_specificity": 2.631,
    "log_specific_count": -0.985,
    "task_coverage": 3.062,
    "name_coverage": 2.985,
    "has_name_term": -2.626,
    "has_compound_name": 2.141,
    "is_vague": -1.783,
    "log_term_count": 3.713,
    "inverse_term_count": 4.793,
    "log_skill_count": -1.507,
    "inverse_root_skill_count": -5.925,
    "technical_fraction": -7.005,
}
RELEVANCE = {
    "intercept": 6.815,
    "log_score": 2.853,
    "margin": 5.612,
    "second_margin": 1.027,
    "shared_specificity": 1.771,
    "log_specific_count": -2.321,
    "task_coverage": 3.316,
    "name_coverage": 0.389,
    "has_name_term": -0.864,
    "has_compound_name": 0.78,
    "is_vague": -2.07,
    "log_term_count": 0.14,
    "inverse_term_count": -2.649,
    "log_skill_count": -0.971,
    "inverse_root_skill_count": -5.798,
    "technical_fraction": -1.305,
}
