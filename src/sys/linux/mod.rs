//! What Linux and Android do in their own way.

pub mod huge;
pub mod huge_facts;
