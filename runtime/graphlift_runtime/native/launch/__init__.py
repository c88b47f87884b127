"""What it takes to find cached code and start it. Nothing here imports the stages that write code."""
