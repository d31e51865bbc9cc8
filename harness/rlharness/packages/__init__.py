"""What is known of packages: releases, companions, requirement files and imports."""
