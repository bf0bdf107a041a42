"""debuginfod.py FOLDER SLOW_ID: serves the folder, and takes 2.5 s to say that it lacks one build id."""
import http.server
import os
import sys
import time


class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        if sys.argv[2] in self.path:
            time.sleep(2.5)
        super().do_GET()


os.chdir(sys.argv[1])
http.server.test(Handler, bind="127.0.0.1", port=0)
