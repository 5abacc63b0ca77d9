"""`ungrain view`: a page on this machine alone that shows a picture before and after."""
