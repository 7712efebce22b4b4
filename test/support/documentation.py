"""Extracting the SQL examples from the documentation."""

import re
from pathlib import Path


def read_sql_blocks(markdown_path):
    return re.findall(r"```sql\n(.*?)```", Path(markdown_path).read_text(), re.S)
