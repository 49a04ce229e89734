"""The settings under [publication]."""

import pytest

from analysis.publication import Publication
from checks.errors import RollcallError


def test_a_title_may_hold_any_space_but_no_line_break():
    assert Publication(title="MCP\u00a0census\u202f2027").title
    with pytest.raises(RollcallError, match="one line of text"):
        Publication(title="MCP\u2028census")


@pytest.mark.parametrize("contact", ["jo@x.example", " MAILTO:jo@x.example", "Jo Doe <jo@x.example>"])
def test_a_contact_is_read_as_people_write_it(contact):
    assert Publication(contact=contact).contact_link == "mailto:jo@x.example"


@pytest.mark.parametrize("contact", ["Jo", "javascript:alert(1)", "a@x.example, b@x.example", "jo@x.example?bcc=1"])
def test_a_contact_that_no_link_can_lead_to_is_refused(contact):
    with pytest.raises(RollcallError, match="contact must be one mail address"):
        Publication(contact=contact)


def test_an_unknown_period_of_freezing_is_refused():
    with pytest.raises(RollcallError, match="""freeze is "monthly" or "always", not 'weekly'"""):
        Publication(freeze="weekly")
