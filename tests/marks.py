"""Any warning fails a test. These marks allow the ones that a test provokes on purpose."""

import pytest

STOPS_EARLY = pytest.mark.filterwarnings('ignore:The solve ended "(iteration|time)_limit"')
ENDS_INACCURATE = pytest.mark.filterwarnings('ignore:The solve ended "inaccurate"')
