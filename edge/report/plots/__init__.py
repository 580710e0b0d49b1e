"""The page's pictures, drawn by matplotlib as inline SVG."""

import logging

# Its remarks on its font cache and a read-only home would make a quiet cron run speak.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
