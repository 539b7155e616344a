"""git: plumbing, plans, mirrors of remote repositories, and the local repository."""
